from lmprof._program import main

main()
