from echelon.cli.main import app

app(prog_name="echelon")
