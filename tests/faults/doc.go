// Package faults injects failures, such as a killed process, a lost database or a full disk, into
// an instance that is under load on loopback. It checks that Dewee's guarantees still hold.
package faults
