apiVersion: akili/v1
kind: Compute

schedule:
  type: cron
  expression: "0 5 * * *"
  timezone: America/New_York
