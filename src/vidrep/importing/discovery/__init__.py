"""Find the sources under the paths that a user gives, with their logs. Nothing is decoded."""
