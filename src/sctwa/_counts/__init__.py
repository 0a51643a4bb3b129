"""From raw spliced and unspliced counts to states and their velocities."""
