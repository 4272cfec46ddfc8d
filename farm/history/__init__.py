"""What the dashboard shows: every query and every judgement behind its pages."""
