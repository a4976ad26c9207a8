"""Keeping a job's finished work, so that a stopped job can carry on."""
