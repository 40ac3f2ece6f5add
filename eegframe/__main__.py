from eegframe.cli import main

main()
