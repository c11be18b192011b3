"""What answers a case: each kind of agent, behind one interface. Judges are targets too."""
