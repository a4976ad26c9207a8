"""Agents for episodes of one step: the tug-of-war, UCB and Thompson sampling."""
