<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Monster">
  <BehaviorTree ID="Monster">
    <Repeat num_cycles="-1">
      <Sequence>
        <Look/>
        <Fallback>
          <Sequence>
            <Hurt/>
            <Act deed="FLEE"/>
          </Sequence>
          <SubTree ID="Hunt"/>
          <Sequence>
            <SeesLoot/>
            <Act deed="MOVE"/>
            <Act deed="PICK_UP"/>
          </Sequence>
          <Act deed="PATROL"/>
        </Fallback>
      </Sequence>
    </Repeat>
  </BehaviorTree>
  <BehaviorTree ID="Hunt">
    <Sequence>
      <SeesTarget/>
      <Repeat num_cycles="3">
        <Act deed="CHASE"/>
      </Repeat>
      <Act deed="ATTACK"/>
    </Sequence>
  </BehaviorTree>
</root>
