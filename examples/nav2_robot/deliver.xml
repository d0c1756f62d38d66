<root BTCPP_format="4">
  <BehaviorTree ID="Deliver">
    <RecoveryNode number_of_retries="4">
      <PipelineSequence>
        <RateController hz="0.5">
          <Plan route="{route}"/>
        </RateController>
        <Drive route="{route}"/>
      </PipelineSequence>
      <RoundRobin wrap_around="true">
        <ForgetObstacles/>
        <Sequence>
          <Honk/>
          <Sleep msec="3000"/>
          <ForgetObstacles/>
        </Sequence>
      </RoundRobin>
    </RecoveryNode>
  </BehaviorTree>
</root>
