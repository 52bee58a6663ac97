from localfit_ros.cli import main

main()
