# `pre-commit install` runs these before each commit. They are the project's own script, so the tools
# and their versions are those of CI. clang-tidy is left to `scripts/lint`, since it takes minutes.
repos:
  - repo: local
    hooks:
      - id: format
        name: format
        entry: scripts/lint --fix
        language: system
        types: [text]
        require_serial: true
      - id: lint
        name: lint
        entry: scripts/lint --quick
        language: system
        types: [text]
        require_serial: true
