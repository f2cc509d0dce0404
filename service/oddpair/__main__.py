from oddpair.cli.main import program

program()
