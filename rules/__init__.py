"""What leaklint knows, as data: one file for each rule and one for each library."""
