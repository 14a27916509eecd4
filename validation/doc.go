// Package validation runs the particle method of a problem, and tells whether
// particles, its own or anyone's, agree with the problem's mesh solution.
//
// [Sample] and [ReadSamples] give [Samples]. A [Reference] is a mesh solution made
// ready for comparisons: [Reference.Validate] gives a verdict at the 1% level, and
// [Reference.Distance] the distance alone. All results depend on the seed, and not
// on the number of threads.
package validation
