<?xml version="1.0" encoding="UTF-8"?>
<arggraph id="trees" stance="pro">
  <edu id="e1"><![CDATA[Plant trees.]]></edu>
  <edu id="e2">Roots lift paving,</edu>
  <edu id="e3">but barriers exist</edu>
  <edu id="e4">and are cheap.</edu>
  <edu id="e5">Enough said.</edu>
  <edu id="e6">So plant them by the cafés.</edu>
  <adu id="a1" type="pro"/>
  <adu id="a2" type="opp"/>
  <adu id="a3" type="pro"/>
  <adu id="a4" type="pro"/>
  <edge id="c1" src="a2" trg="a1" type="reb"/>
  <edge id="c2" src="a3" trg="c1" type="und"/>
  <edge id="c3" src="a4" trg="c2" type="add"/>
  <edge id="c4" src="e1" trg="a1" type="seg"/>
  <edge id="c5" src="e2" trg="a2" type="seg"/>
  <edge id="c6" src="e3" trg="a3" type="seg"/>
  <edge id="c7" src="e4" trg="a4" type="seg"/>
  <edge id="c8" src="e6" trg="a1" type="seg"/>
</arggraph>
