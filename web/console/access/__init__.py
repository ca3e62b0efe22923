"""Who may come in: accounts, passwords, one-time links, sessions and single sign-on."""
