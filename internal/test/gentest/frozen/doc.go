// Package frozen holds a bundle and its bindings as the first release of doorbell gen wrote them. Users commit such
// files, so they must work with every later release. Never generate these again: add files for a new format instead.
package frozen
