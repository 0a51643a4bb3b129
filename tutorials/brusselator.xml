<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4">
  <model id="brusselator">
    <listOfCompartments><compartment id="cell" size="1"/></listOfCompartments>
    <listOfSpecies>
      <species id="x" compartment="cell" initialConcentration="0.5"/>
      <species id="y" compartment="cell" initialConcentration="1"/>
    </listOfSpecies>
    <listOfParameters><parameter id="a" value="1"/><parameter id="b" value="3"/></listOfParameters>
    <listOfReactions>
      <reaction id="supply">
        <listOfProducts><speciesReference species="x"/></listOfProducts>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>a</ci></math></kineticLaw>
      </reaction>
      <reaction id="decay">
        <listOfReactants><speciesReference species="x"/></listOfReactants>
        <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>x</ci></math></kineticLaw>
      </reaction>
      <reaction id="conversion">
        <listOfReactants><speciesReference species="x"/></listOfReactants>
        <listOfProducts><speciesReference species="y"/></listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><ci>b</ci><ci>x</ci></apply></math>
        </kineticLaw>
      </reaction>
      <reaction id="autocatalysis">
        <listOfReactants><speciesReference species="x" stoichiometry="2"/><speciesReference species="y"/></listOfReactants>
        <listOfProducts><speciesReference species="x" stoichiometry="3"/></listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><ci>x</ci><ci>x</ci><ci>y</ci></apply></math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
