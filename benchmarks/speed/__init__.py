"""Times the commands against their floors."""
