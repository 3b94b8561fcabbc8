from kembench.cli import main

main()
