from arenalab.cli import main

raise SystemExit(main())
