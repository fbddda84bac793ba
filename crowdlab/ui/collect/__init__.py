"""The annotator's page, the server that offers it, and the organiser's view of a job."""
