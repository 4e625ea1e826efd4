# Each Monday, turns `fixpoint report` into a short note and files it as an issue.
# No check can prove a summary right, so a person approves it before it is posted.
loops:
  weekly-report:
    task: >
      The event is last week's report on our agent loops. Write WEEKLY.md: under
      "## What to change", the three changes that would save the most, each with
      the figure from the report that supports it. Invent no figures.
    schedule: "0 9 * * MON"
    timezone: America/New_York
    if: fixpoint report --json # what a precheck prints is the run's event
    checks: ["grep -q '^## What to change' WEEKLY.md"]
    scope: [WEEKLY.md]
    max_budget_usd: 1
    deliver: gh issue create --title "Agent loops, week $(date +%V)" --body-file WEEKLY.md
    deliver_approval: true
