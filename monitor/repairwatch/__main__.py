from repairwatch.cli import main

main()
