from peakdriver.cli import main

main()
