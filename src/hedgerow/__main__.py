from hedgerow.cli import start

start()
