from crasp.cli import main

main()
