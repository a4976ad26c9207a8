"""The two published studies, and the study of a user's own signal."""
