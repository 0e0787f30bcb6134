from qdgan.cli import main

main()
