# Repairs a red main branch each night, and opens a pull request only with proof.
# Copy it to .github/workflows/, and add ANTHROPIC_API_KEY to the repository's secrets.
name: fix-tests
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
jobs:
  fix:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # the maker gets no way to push
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - name: Install Fixpoint and its sandbox
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          go install github.com/fixpoint/fixpoint/cmd/fixpoint@latest
      - name: Run the loop
        id: loop
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # A hand-back exits 3 and fails the job, with the reason in the log.
        run: |
          fixpoint goal "fix the failing tests" --skip-if-met --max-budget-usd 5 --timeout 1h --json > "$RUNNER_TEMP/stop.json"
          echo "outcome=$(jq -r .outcome "$RUNNER_TEMP/stop.json")" >> "$GITHUB_OUTPUT"
      - name: Open a pull request
        if: steps.loop.outputs.outcome == 'converged'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git switch -c "fixpoint/$GITHUB_RUN_ID"
          git add -A
          git -c user.name=Fixpoint -c user.email=fixpoint@localhost commit -m "Fix the failing tests"
          gh auth setup-git
          git push origin HEAD
          jq -r .reason "$RUNNER_TEMP/stop.json" | gh pr create --title "Fix the failing tests" --body-file -
