"""Long recordings of many attempts with resets between them, and how well they are cut."""
