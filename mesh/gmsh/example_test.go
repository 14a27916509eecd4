package gmsh_test

import (
	"fmt"
	"log"

	"github.com/fempde/fempde/mesh/gmsh"
)

func ExampleReadFile() {
	m, err := gmsh.ReadFile("testdata/quadratic-41-binary.msh")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.NumCells(), "triangles with", len(m.Arcs), "curved sides")
	// Output: 46 triangles with 8 curved sides
}
