"""The server that gives annotators their page, and the gate in front of it."""
