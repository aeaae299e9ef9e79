# A GitHub Actions workflow that fails a pull request if it slows inference by over 5%, and posts
# the comparison. It needs a runner of your own that has lmprof and the model, since shared runners
# are often too noisy to tell. Put in your own build and command.
name: speed
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  gate:
    # A fork's code must not run on your own machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    steps:
      - name: Forget the last run's result
        run: rm -f speed.md
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/checkout@v4
        with:
          path: new
      - name: Build both sides
        run: |
          for side in base new; do
            cmake -S $side -B $side/build -DCMAKE_BUILD_TYPE=Release
            cmake --build $side/build --target llama-bench --parallel
          done
      - name: Compare
        env:
          BENCH: build/bin/llama-bench -m /models/model.gguf -p 0 -n 0 -pg 128,32 -r 1
        run: |
          status=0
          lmprof diff --run "base/$BENCH" "new/$BENCH" --fail-above 5 --undecided-code 3 -o speed.md || status=$?
          if [ $status = 3 ]; then
            echo "::warning::The runs could not tell whether this is slower."
          else
            exit $status
          fi
      - name: Post the result
        if: ${{ !cancelled() && hashFiles('speed.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh pr comment ${{ github.event.number }} --repo "$GITHUB_REPOSITORY" --body-file speed.md
