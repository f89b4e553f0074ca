"""Who may use each route: one file of cases for each app, all visited by the same cast."""
