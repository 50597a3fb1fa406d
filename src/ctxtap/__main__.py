from ctxtap.cli.main import main

main(prog_name="ctxtap")
