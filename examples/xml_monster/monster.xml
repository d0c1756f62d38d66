<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute="Monster">
  <BehaviorTree ID="Monster">
    <Sequence>
      <Script code="kills := 0"/>
      <KeepRunningUntilFailure>
        <ReactiveFallback>
          <Sequence name="save its skin">
            <IsHurt below="4"/>
            <Flee seconds="2"/>
          </Sequence>
          <Fallback>
            <Sequence name="fight">
              <FindTarget found="{target}"/>
              <SubTree ID="Hunt" prey="{target}" _onSuccess="kills += 1"/>
            </Sequence>
            <Sequence name="loot">
              <FindLoot found="{loot}"/>
              <WalkTo place="{loot}"/>
              <PickUp place="{loot}"/>
            </Sequence>
            <Patrol/>
          </Fallback>
        </ReactiveFallback>
      </KeepRunningUntilFailure>
    </Sequence>
  </BehaviorTree>
  <BehaviorTree ID="Hunt">
    <Sequence>
      <Repeat num_cycles="3">
        <Chase target="{prey}"/>
      </Repeat>
      <RetryUntilSuccessful num_attempts="5">
        <Attack target="{prey}" damage="5"/>
      </RetryUntilSuccessful>
    </Sequence>
  </BehaviorTree>
</root>
