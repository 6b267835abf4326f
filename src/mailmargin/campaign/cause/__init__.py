"""What a mailing caused, measured against its control group."""
