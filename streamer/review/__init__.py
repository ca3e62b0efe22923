"""What a team does with its cases beyond the queue: exporting them, and forgetting a person."""
