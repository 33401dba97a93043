"""What a faulty spec most likely meant."""
