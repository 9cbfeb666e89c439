from partree.cli import main

main()
