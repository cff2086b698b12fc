"""From the data that users hold to the numbers that the learners work on."""
