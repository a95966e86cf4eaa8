"""`egotsr review`: a page on which a person corrects outcomes, cuts and subtasks."""
