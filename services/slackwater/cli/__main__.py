"""`python -m slackwater.cli`"""

from slackwater.cli.main import main

main(prog_name="slackwater")
