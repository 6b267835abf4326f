"""Who responds because of the mailing: learnt from a mailing with a control group."""
