"""The annotator's page, and the organiser's view of a job."""
