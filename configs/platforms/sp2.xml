<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!--
  Like the IBM SP2 of the SPRINT paper: hosts with one 62.5 MHz processor, on a switch with
  40 MB/s and a latency of 40 us. A speed of 1Gf is the processor that made the trace, and this one
  is taken to be 100 times slower: 40 times by its clock, and the rest by the work in each cycle.
  A message crosses two links, so lat is half of its latency.
-->
<platform version="4.1">
  <!-- Turn off SimGrid's corrections for TCP, so that the numbers below mean what they say. -->
  <config>
    <prop id="smpi/bw-factor" value="0:1"/>
    <prop id="smpi/lat-factor" value="0:1"/>
    <prop id="network/TCP-gamma" value="0"/>
    <prop id="network/crosstraffic" value="0"/>
  </config>
  <cluster id="cluster" prefix="node" suffix="" radical="0-1023" speed="0.01Gf" core="1"
           bw="40MBps" lat="20us" sharing_policy="SPLITDUPLEX"
           loopback_bw="40MBps" loopback_lat="40us"/>
</platform>
