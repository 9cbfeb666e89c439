<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!--
  Hosts of 4 cores on one gigabit switch. TCP carries 118 MB/s of the 125, and a small message
  takes about 70 us, of which partree's own work in a call is 20.
  A speed of 1Gf is the processor that made the trace.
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
  <cluster id="cluster" prefix="node" suffix="" radical="0-1023" speed="1Gf" core="4"
           bw="118MBps" lat="35us" sharing_policy="SPLITDUPLEX"
           loopback_bw="5GBps" loopback_lat="20us"/>
</platform>
