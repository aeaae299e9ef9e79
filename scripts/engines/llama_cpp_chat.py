#!/usr/bin/env python3
"""Answer one prompt with llama-cpp-python, in the model's chat format.

The options are a subset of llama-completion's, so that either can run the demo.
"""

import argparse

from llama_cpp import Llama


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", "--model", required=True, help="a GGUF file")
    parser.add_argument("-p", "--prompt", required=True, help="the user's message")
    parser.add_argument("-n", "--predict", type=int, default=64, help="most tokens to generate")
    parser.add_argument("-t", "--threads", type=int, help="threads for prefill and decode")
    parser.add_argument("--seed", type=int, default=1, help="the sampler's seed")
    parser.add_argument("--temp", type=float, default=0.8, help="the sampler's temperature")
    args = parser.parse_args()

    model = Llama(
        args.model,
        seed=args.seed,
        n_threads=args.threads,
        n_threads_batch=args.threads,
        verbose=False,
    )
    for chunk in model.create_chat_completion(
        [{"role": "user", "content": args.prompt}],
        max_tokens=args.predict,
        temperature=args.temp,
        stream=True,
    ):
        print(chunk["choices"][0]["delta"].get("content", ""), end="", flush=True)
    print("\n")
    model.close()


if __name__ == "__main__":
    main()
