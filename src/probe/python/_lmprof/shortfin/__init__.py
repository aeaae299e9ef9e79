"""shortfin's LLM server, which runs its models on IREE."""
