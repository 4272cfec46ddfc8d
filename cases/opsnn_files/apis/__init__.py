"""What each aclnn API and kernel computes. Every module here has an `APIS` table; none is listed."""
