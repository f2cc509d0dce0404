from oddpair.cli.main import main

raise SystemExit(main())
