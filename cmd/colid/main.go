// Command colid gives the columns of Debezium's topics IDs that survive renames, drops and type changes.
package main

import "github.com/colid/colid/internal/cli"

func main() { cli.Main(newRootCommand()) }
