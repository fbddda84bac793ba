"""The notebooks' widgets. Each shows a workspace, and follows it when it changes."""
