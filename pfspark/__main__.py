from pfspark.cli.main import console

console()
