from sweeps.cli import console_main

console_main()
